-- One row per pool, figure, and source that speaks of it, best-ranked first.
with said as (
    select shape, rank, source, detail, unnest([
        ('vendor', vendor),
        ('product', product),
        ('memory_mib', memory_mib::text),
        ('compute_capability', compute_capability),
        ('gpus_per_node', cards || ' (' || cards_basis || ')'),
        ('sharing', sharing),
        ('replicas', replicas::text),
        ('mig', nullif(concat_ws(' ', mig_strategy, mig_instances::text, stock_layout), ''))
    ]::struct(figure varchar, value varchar)[], recursive := true)
    from (
        select evidence.* replace (
            case when not (assumes_whole_cards is true and shapes.mig_strategy is not null)
                then evidence.cards end as cards
        )
        from evidence
        inner join shapes using (shape)

        union all by name

        select shape, 100 as rank, 'card-table' as source, memory_mib, compute_capability,
            'the table row for ' || card_id as detail
        from card_models

        union all by name

        select shape, 110 as rank, 'mig-solver' as source, fewest_cards + whole_cards as cards,
            'at-least' as cards_basis, 'the fewest cards that hold the instances' as detail
        from solved_minimums
        inner join picked using (shape)
    )
)

select pool, figure, value, source, detail, count(*) as nodes
from said
inner join node_pools using (shape)
where value is not null
group by pool, figure, value, source, detail, rank
order by pool, figure, rank, value, detail
