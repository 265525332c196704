"""One folder for each lesson, and in it one module for each exercise, named after its id.

A module whose name starts with an underscore is a scenario part that only its lesson uses.
"""
