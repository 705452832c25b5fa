"""Files: tables, recordings and saved models."""
