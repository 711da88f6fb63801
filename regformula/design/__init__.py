"""From a formula and data to rows, a response, blocks of the matrix, and the recipe that rebuilds them."""
