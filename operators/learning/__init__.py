"""What verdicts teach: the risk of a request, the probability that a run failed, and what to review."""
