format: 1
sources: [plan.txt]
exclude: [drafts/]
stages: {spelling: off}
