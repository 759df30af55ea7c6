"""Signs of failure in a run itself, read with no model. docs/reference/inference.md states each rule."""
