"""Signed approvals, the policy that counts them, and the registry that keeps them."""
