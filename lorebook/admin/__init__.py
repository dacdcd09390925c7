"""Setting a project up and looking after it: `init`, clients, hooks, `doctor` and `purge`."""
