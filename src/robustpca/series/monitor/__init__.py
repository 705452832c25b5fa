"""Watch a plant: fit control charts to a good period, run them, and gather their alarms."""
