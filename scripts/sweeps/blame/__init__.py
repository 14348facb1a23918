"""Does a comparison blame the layer whose scale was spoilt, and clear sound quantizations?"""
