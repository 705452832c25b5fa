"""The public functions: check the input once, solve, and put the labels back."""
