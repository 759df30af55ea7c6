"""Group one context's failures by meaning, one outcome at a time. docs/internals/detection.md has the method.

recent    the latest outcomes, and `space` the same as points
metric    discounts the directions that all traffic shares, so that models behave alike
scan      finds the radius and onset around a failure whose failure rate stands out most
spot      one such ball. `spots` keeps them up to date
likeness  how alike two groups of failures are, and `onsets` whether they began together
grouping  joins spots into topics by both
division  cuts a topic in two, when a person asks
outage    notices when everything fails at once
past      tells when a topic began to fail, and whether it worked before
topics    runs them in order, and reports which outcomes changed topic
"""
