"""Files in and out: imports, exports, backups and retention."""
