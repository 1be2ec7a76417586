-- One row per ask and proxy that is worth trying: one with cards, if the pod wants any.
-- `due` is what the node would offer if it were well, `offered` what it does, and `free` what is
-- left of that. A dark node has cards that might do, and offers none.
with wants as (
    select * from src_wants semi join src_subjects using (ask)
),

pairs as (
    select ask, proxy from wants cross join (from proxies semi join card_nodes on node = proxy)
    union
    select ask, proxy
    from wants
    inner join (from proxies inner join node_room on node = proxy) using (resource)
    where offered > 0
    union
    select ask, proxy from claim_room inner join proxies on node = proxy
    union
    select ask, proxy from wants cross join proxies where not wants_cards
),

claimed as (
    select ask, min(vendor) as claimed_vendor
    from src_device_needs
    left join ref_drivers using (driver)
    where lack is null and resource is null
    group by ask
),

measured as (
    select
        pairs.ask,
        pairs.proxy,
        card.product,
        card.units,
        card.due_cards,
        card.lacks_mig and role = 'mig' as lacks_mig,
        -- Where a pod has both a resource and claims, the one that is short speaks for it.
        coalesce(claims.free < claims.wanted, false) and (claims.resource is null or coalesce(room.offered, 0) = 0)
            or (claims.node is not null and coalesce(room.offered, 0) = 0 and claims.resource is not distinct from wants.resource)
            or (claimed.ask is not null and (wants.resource is null or claims.node is null)) as is_dra,
        if(is_dra, claims.driver, wants.resource) as unit,
        coalesce(if(is_dra, claims.wanted, wants.wanted), 1) as wanted,
        coalesce(if(is_dra, claims.offered, room.offered), 0) as offered,
        coalesce(case
            when is_dra then claims.due
            when advertised.capacity > 0 and card.is_uncut and role = 'unit'
                then greatest(advertised.capacity, card.due_cards)
            else greatest(advertised.capacity, room.offered)
        end, 0) as due,
        coalesce(case
            when is_dra then claims.free
            when shares.system = 'kai' then shares.node_cards
            else coalesce(fitting.free, room.unheld)
        end, 0) as free,
        wants.resource is not null or is_dra as is_counted,
        coalesce(card.vendor = coalesce(wants.vendor, claimed_vendor), true) as is_of_vendor,
        role,
        faults.code as stack_code,
        faults.is_own is true as is_failing,
        faults.part as failing_part
    from pairs
    inner join wants on wants.ask = pairs.ask
    left join claimed on claimed.ask = pairs.ask
    left join card_nodes as card on card.node = pairs.proxy
    left join stack_faults as faults on faults.node = pairs.proxy
    left join claim_room as claims on claims.ask = pairs.ask and claims.node = pairs.proxy
    left join share_fits as shares on shares.ask = pairs.ask and shares.node = pairs.proxy
    left join node_room as room on room.node = pairs.proxy and room.resource = wants.resource
    left join node_units as advertised on advertised.node = pairs.proxy and advertised.unit = wants.resource
    left join fit_room as fitting
        on fitting.ask = pairs.ask and fitting.proxy = pairs.proxy and fitting.resource = wants.resource
)

select
    *,
    is_counted and due = 0 and is_of_vendor and lacks_mig is not true and stack_code is not null
        and (units is null or (is_failing and (not is_dra or failing_part = 'dra-driver'))) as is_dark
from measured
