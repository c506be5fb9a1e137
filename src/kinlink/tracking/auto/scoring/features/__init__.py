"""Describes links and divisions by numbers without units, for the networks to score.

The weights know each feature by name. After any change, fit them again with ``python -m training``.
"""
