//! The rules and wording of the rituals that work in the user's own checkout.

pub trait CheckoutRules: Send + Sync {}
