"""Answers for operators: the overview, explanations, the forecast, reports and the audit log."""
