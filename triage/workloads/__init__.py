"""What a pod belongs to. This is the only package that knows particular kinds of owners and gangs."""
