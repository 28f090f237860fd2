"""One file a layer. Each looks at a situation and may propose an edit; only the policy commits."""
