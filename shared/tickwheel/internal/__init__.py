"""Everything that users must not import. It can change in any release."""
