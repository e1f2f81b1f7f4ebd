"""Pictures from the field, people's verdicts on them, and publishing models."""
