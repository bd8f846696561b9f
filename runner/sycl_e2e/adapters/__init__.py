"""Lets real lit and pytest drive the engine."""
