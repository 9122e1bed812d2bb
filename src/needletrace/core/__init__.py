"""The types and geometry that every other part shares. Imports nothing else from the package."""
