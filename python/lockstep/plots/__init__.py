"""Figures and the HTML report. They only read results, and hold no model."""
