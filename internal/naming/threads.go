package naming

import "strings"

// IsAutograd reports whether a thread's name is that of one on which PyTorch runs the backward pass.
func IsAutograd(thread string) bool { return strings.HasPrefix(thread, "pt_autograd_") }
