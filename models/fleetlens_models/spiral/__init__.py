"""Vending coils: finding them, and telling where each one's tip rests."""
