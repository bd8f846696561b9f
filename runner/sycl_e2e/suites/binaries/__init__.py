"""GoogleTest and Catch2 programs that the user has named."""
