"""What counts as a secret: a key of a known form, or a value that its name or its command gives away.

Scanners for source code, such as Betterleaks and detect-secrets, know more vendors' keys. But they miss most
passwords in commands, pairs and sentences, which is where an agent's run has them.
"""
