"""How each kind of layer follows a size. A guess that nothing would check is an obstacle."""
