-- One row per node that has fewer cards than its instance type, or than its peers.
-- Peers have the same card, instance type and CPUs. Without an instance type, a node with half
-- their cards or fewer is more likely a smaller machine.
with known as (
    select
        node,
        shapes.product,
        shapes.cards,
        cpu,
        lower(labels['node.kubernetes.io/instance-type']) as machine
    from src_nodes
    inner join shapes using (shape)
    inner join src_shapes using (shape)
    where has_accelerator and cards_basis in ('observed', 'inferred')
),

compared as (
    select
        node,
        known.cards,
        machine,
        listed.cards as listed_cards,
        max(known.cards) over (partition by product, machine, cpu) as peer_cards
    from known
    left join ref_instance_types as listed on lower(instance_type) = machine
)

select
    node,
    if(
        cards < listed_cards,
        format('{} cards, where its instance type has {}', cards, listed_cards),
        format('{} cards, where its peers have {}', cards, peer_cards)
    ) as shortage,
    coalesce(listed_cards, peer_cards) as expected_cards
from compared
where cards < listed_cards or (listed_cards is null and cards < peer_cards and cards * 2 > peer_cards)
