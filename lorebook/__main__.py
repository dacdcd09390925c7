from lorebook.cli import main

main()
