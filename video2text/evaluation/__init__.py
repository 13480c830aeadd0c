"""Caption metrics that agree with pycocoevalcap, without Java. All scores are multiplied by 100."""
