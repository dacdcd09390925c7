"""The search pipeline: analysis, three signals, fusion, rescoring, time and abstention."""
