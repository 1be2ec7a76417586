-- The stock layout that the MIG manager says it applied.
-- Without GFD, it is also the only sign that nvidia.com/gpu counts instances.
-- Needs a name like: /mig\.config
with applied as (
    select
        gfd.shape,
        mig_config,
        profile_name(part(mig_config, '^all-(\d.*)$')) as profile,
        coalesce(not has_labels and profile is not null and units > 0 and mig_units = 0, false)
            as is_single,
        units
    from stg_gfd as gfd
    left join stg_advertised as advertised
        on advertised.shape = gfd.shape and advertised.vendor = 'nvidia'
    where mig_config_state = 'success' and regexp_matches(mig_config, '^all-(\d|balanced$)')
)

select
    shape,
    'mig.config' as source,
    70 as rank,
    'nvidia' as vendor,
    case when is_single then 'single' end as mig_strategy,
    case when is_single then map { profile: units::bigint } end as mig_instances,
    case when is_single then 0 end as whole_cards,
    profile_name(mig_config) as stock_layout,
    format('mig.config={} in state success', mig_config) as detail
from applied
