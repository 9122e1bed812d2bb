"""The method of Younes, Voros and Troccaz (IEEE ISBI 2018), as a baseline."""
