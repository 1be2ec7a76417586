-- One row per physical card. A layout that was solved says nothing of which card has which.
with numbered as (
    select shape, product, memory_mib, card_profiles, mig_basis, mig_source,
        unnest(range(least(cards, 1024))) as card_index
    from shapes
),

shape_cards as (
    select
        shape,
        card_index,
        coalesce(replace(seen.product, ' ', '-'), numbered.product) as product,
        coalesce(seen.memory_mib, numbered.memory_mib) as memory_mib,
        if(
            mig_source = 'dra',
            coalesce(list_sort([instance.profile for instance in seen.instances]), []),
            card_profiles[card_index + 1]
        ) as mig_profiles,
        mig_basis,
        numa_node,
        pcie_root
    from numbered
    left join stg_dra_cards as seen using (shape, card_index)
)

select name as node, pool, shape_cards.* exclude (shape)
from node_pools as members
inner join src_node_names as names on names.node = members.node
inner join shape_cards using (shape)
order by pool, members.node, card_index
