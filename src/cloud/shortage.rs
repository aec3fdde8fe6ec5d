//! Why Google starts no machines, told from its words. One status code covers all of these.

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Shortage {
    #[strum(to_string = "the subnet has too few free addresses")]
    Addresses,
    #[strum(to_string = "a quota is used up")]
    Quota,
    #[strum(to_string = "the reservation is for other machines")]
    UnfitReservation,
    #[strum(to_string = "the reservation does not exist")]
    AbsentReservation,
    #[strum(to_string = "the reservation is full or has not begun")]
    UnavailableReservation,
    #[strum(to_string = "the zone is out of these machines (a stockout)")]
    Stockout,
}

/// A text matches a phrase if it has all of its parts, which `*` separates. The narrow causes come
/// first, since GKE wraps them in the words and codes of a stockout.
const PHRASES: [(Shortage, &[&str]); 6] = [
    (Shortage::Addresses, &["ip_space_exhausted", "ip space of*is exhausted"]),
    (
        Shortage::Quota,
        &[
            "quota_exceeded",
            "quota '*exceeded",
            "insufficient quota",
            "insufficient regional quota",
            "insufficient project quota",
        ],
    ),
    (
        Shortage::UnfitReservation,
        &[
            "is incorrect for the requested resources",
            "aggregatereservation vmfamily",
            "only compatible with aggregate reservations",
            "not supported for aggregate reservations",
            "must use reservationaffinity",
            "reservation must exist in the same project",
            "target a reservation with",
        ],
    ),
    (
        Shortage::AbsentReservation,
        &[
            "reservation_not_found",
            "specified reservation*not exist",
            "could not find the given reservation",
            "no automatic reservation matching",
        ],
    ),
    (
        Shortage::UnavailableReservation,
        &[
            "reservation_capacity_exceeded",
            "not have available resources",
            "no available resources in specified reservation",
            "are fully consumed",
            "requires reservation to be in ready state",
            "lack of capacity in your reservation",
        ],
    ),
    (
        Shortage::Stockout,
        &[
            "gce_stockout",
            "resource_pool_exhausted",
            "resource pool exhausted",
            "insufficient_capacity",
            "not have enough resources",
            "have sufficient capacity",
            "due to lack of capacity",
            "requested resource is exhausted*zone*is not available",
        ],
    ),
];

impl Shortage {
    pub fn named_in(message: &str) -> Option<Self> {
        let text = message.to_lowercase();
        let says = |phrase: &&str| phrase.split('*').all(|part| text.contains(part));
        let found = PHRASES.iter().find(|(_, phrases)| phrases.iter().any(says));
        found.map(|(shortage, _)| *shortage)
    }

    /// Where the usual one of its class would mislead.
    pub(super) fn remedy(self) -> Option<&'static str> {
        match self {
            Self::Addresses => Some(
                "use a larger range for nodes or pods (network.cidr, cluster.podRange), or lower \
                 the pool's maxPodsPerNode or nodes",
            ),
            Self::UnfitReservation => {
                Some("name a reservation that fits the pool's machines, or another capacity type")
            }
            Self::AbsentReservation | Self::UnavailableReservation => Some(
                "check that the reservation exists, has begun and has room, or name another \
                 capacity type",
            ),
            Self::Quota | Self::Stockout => None,
        }
    }
}
