//! The rules and wording of the rituals that work in the user's own checkout.

use pacts::checkout_rituals::CheckoutRules;

pub struct Rules;

impl CheckoutRules for Rules {}
