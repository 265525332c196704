"""The exercise of lesson 10."""
