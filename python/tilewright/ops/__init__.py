"""The library's operators. A result is in the framework of the inputs, and on their device."""
