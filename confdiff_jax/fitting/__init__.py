"""The one procedure from answers to a scorer. Start at `procedure.fit`."""
