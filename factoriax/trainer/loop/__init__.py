"""What an algorithm, a bonus or a source of starts is, and the compiled loop that runs them."""
