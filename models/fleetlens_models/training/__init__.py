"""Training and studying models. The only code that needs PyTorch."""
