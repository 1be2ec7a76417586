-- One row per NVIDIA shape that matches a card in the table.
-- A model's name must be a whole word (H20 is not H200), and memory and profiles must agree.
with shapes as (
    select
        shape,
        memory_mib,
        regexp_replace(slug(product), '^nvidia-', '') as name,
        [regexp_replace(key, '^\dc\.', '') for key in coalesce(map_keys(mig_instances), [])]
            as profiles
    from picked
    where vendor = 'nvidia'
),

known as (
    select
        *,
        regexp_replace(id, '-\d+gb$', '') as model,
        part(id, '(-\d+gb)$') as size,
        [regexp_replace(slug(product), '^nvidia-', '') for product in products] as names,
        [profile.name for profile in profiles] as profile_names
    from ref_cards
),

candidates as (
    select
        shape,
        known.*,
        list_contains(names, name) as is_listed,
        name <> model and (is_listed or contains(name, size)) as is_specific,
        not list_has_all(profile_names, shapes.profiles) as lacks_a_profile,
        coalesce(
            abs(shapes.memory_mib / coalesce(known.memory_mib[1], positive(size[2:-3]) * 1024) - 1)
                > 0.08,
            false
        ) as has_other_memory
    from shapes
    inner join known
        on list_contains(names, name) or contains('-' || name || '-', '-' || model || '-')
),

best as (
    select *
    from candidates
    where is_listed or not (lacks_a_profile or has_other_memory)
    qualify rank() over (
        partition by shape order by lacks_a_profile, has_other_memory, is_specific desc
    ) = 1
)

select
    shape,
    id as card_id,
    compute_capability,
    compute_slices,
    memory_slices,
    profiles,
    all_balanced,
    case when count(distinct memory_mib[1]) over (partition by shape) = 1 then memory_mib[1] end
        as memory_mib
from best
qualify row_number() over (partition by shape order by is_listed desc, position) = 1
