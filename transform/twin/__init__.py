"""The fleet as it will stand in a simulator."""
