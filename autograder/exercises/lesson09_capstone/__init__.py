"""The exercise of lesson 9."""
