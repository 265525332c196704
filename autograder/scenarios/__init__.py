"""Scenario parts that several lessons share."""
