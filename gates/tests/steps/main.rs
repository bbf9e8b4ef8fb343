//! Walks through the steps of the built-in rituals, with `inits::trial` in place of every effect.
