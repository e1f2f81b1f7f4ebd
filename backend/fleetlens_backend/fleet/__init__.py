"""What vending and packing share: names, sites, time zones, filters and troubles."""
