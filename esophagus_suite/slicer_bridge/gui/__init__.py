"""Controls that several panels use. Only this subpackage imports Qt."""
