"""The `robustpca` command."""
