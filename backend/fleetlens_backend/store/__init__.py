"""The database: its tables, its migrations, and transactions on it."""
