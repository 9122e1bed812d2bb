"""Dose in water by the TG-43 formalism, and what it means for targets and organs."""
