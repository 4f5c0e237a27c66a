import type { ReactNode } from "react";

/** A heading, and how to fill its cell. The heading `Actions` is not shown. */
export type Column<T> = [heading: string, cell: (row: T) => ReactNode];

interface Props<T> {
  label: string;
  rows: T[];
  keyOf: (row: T) => string | number;
  columns: Column<T>[];
}

/** On a narrow screen, each row becomes a card. */
export function Table<T>({ label, rows, keyOf, columns }: Props<T>): ReactNode {
  return (
    <div className="table">
      <table aria-label={label}>
        <thead>
          <tr>
            {columns.map(([heading]) => (
              <th key={heading} scope="col">
                <span className={heading === "Actions" ? "unseen" : undefined}>{heading}</span>
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr key={keyOf(row)}>
              {columns.map(([heading, cell]) => {
                const content = cell(row);
                return (
                  <td key={heading} data-heading={heading}>
                    {(content || content === 0) && <div>{content}</div>}
                  </td>
                );
              })}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

/** Names and values. One with no value is left out. */
export function Facts({ facts }: { facts: [name: string, value: ReactNode][] }): ReactNode {
  return (
    <dl className="facts">
      {facts
        .filter(([, value]) => !!value || value === 0)
        .map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}
