/** A form's fields as a draft. It has the choices too, or a form would come back half as it was meant. Never a password. */

export type FormDraft = Record<string, string>;

function fields(form: HTMLFormElement | null): HTMLInputElement[] {
  const kept = "textarea[name], select[name], input[name]:is(:not([type]), [type=checkbox], [type=datetime-local])";
  return [...(form?.querySelectorAll<HTMLInputElement>(kept) ?? [])];
}

function slot({ type, name, value }: HTMLInputElement): string {
  return type === "checkbox" ? `${name}/${value}` : name;
}

export function snapshot(form: HTMLFormElement | null): FormDraft {
  return Object.fromEntries(
    fields(form).map((one) => [slot(one), one.type === "checkbox" ? String(one.checked) : one.value]),
  );
}

export function restore(form: HTMLFormElement | null, draft: FormDraft): void {
  for (const field of fields(form)) {
    const kept = draft[slot(field)];
    if (kept === undefined) continue;
    if (field.type === "checkbox") field.checked = kept === "true";
    else field.value = kept;
  }
}
