"""Share what a context knows with other deployments. docs/reference/knowledge.md has the method.

merge       the conflict-free merge of two contexts' knowledge
caps        bounds what a context keeps of the result
exchange    takes an import into a context, and tells the store what an export needs
borrowing   does the same for patterns, which have a step of their own
provenance  credits each origin with its uses of a fingerprint
marks       when people here last decided about a gap
precedents  finds what people elsewhere did about a gap like one here
"""
