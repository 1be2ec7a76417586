-- DRA devices. A MIG card with no instance publishes nothing, so static MIG gives a lower bound.
-- Needs a name like: /devices
with instances as (
    select shape, histogram(instance.profile)::map(varchar, bigint) as mig_instances
    from (select shape, unnest(instances) as instance from stg_dra_cards)
    group by shape
),

incomplete as (
    select distinct shape
    from (select shape, unnest(slice_pools, recursive := true) from src_shapes)
    where seen <> expected and driver in (select driver from ref_drivers)
),

nodes as (
    select
        shape,
        vendor,
        count(*) as cards,
        count(*) filter (instances = []) as whole_cards,
        -- Where models differ, the partitioned one speaks for the node.
        first(product order by product is null, instances = [], card_index) as main_product,
        bool_or(is_dynamic) as is_dynamic,
        bool_or(is_shared) as is_shared,
        max(shares) as shares,
        min(partition_mode) as partition_mode
    from stg_dra_cards
    group by shape, vendor
),

models as (
    select shape, vendor, product, max(memory_mib) as memory_mib, min(compute_capability) as version
    from stg_dra_cards
    group by shape, vendor, product
)

select
    nodes.shape,
    'dra' as source,
    10 as rank,
    nodes.vendor,
    -- Spelled as GFD would, so that one card has one name.
    replace(main_product, ' ', '-') as product,
    models.memory_mib,
    models.version as compute_capability,
    cards,
    case
        when mig_instances is not null or incomplete.shape is not null then 'at-least'
        else 'observed'
    end as cards_basis,
    case when is_shared then 'consumable-capacity' end as sharing,
    case when is_shared then shares end as replicas,
    case
        when is_dynamic then 'dynamic'
        when mig_instances is null then null
        when advertised.mig_units > 0 then 'mixed'
        when gfd.single_profile is not null then 'single'
        else 'static'
    end as mig_strategy,
    mig_instances,
    case when mig_instances is not null then whole_cards end as whole_cards,
    partition_mode,
    format('devices of {} distinct card(s) in ResourceSlices', cards) as detail
from nodes
inner join models
    on (models.shape, models.vendor) = (nodes.shape, nodes.vendor)
    and models.product is not distinct from main_product
inner join stg_gfd as gfd on gfd.shape = nodes.shape
left join instances on instances.shape = nodes.shape
left join incomplete on incomplete.shape = nodes.shape
left join stg_advertised as advertised
    on (advertised.shape, advertised.vendor) = (nodes.shape, nodes.vendor)
