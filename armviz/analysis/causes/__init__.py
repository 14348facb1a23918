"""Why a fault happened."""
