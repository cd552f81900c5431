"""Rasterize meshes into a G-buffer with an orthographic camera and shadow-mapped visibility."""

import numpy as np
from scipy.ndimage import gaussian_filter, zoom

from .geometry import MaterialId, Mesh
from .vector_math import Array, build_basis, make_vector, normalize_vectors

IMAGE_SIZE = 448
SUPERSAMPLED_SIZE = 2 * IMAGE_SIZE  # The fruit is supersampled for antialiasing.
GROUND_GRID_SIZE = 112  # Visibility samples along each side of the ground plane.
SHADOW_TEXEL_SIZE = 0.04  # In world units.


class GBuffer:
    """Geometry attributes of the visible fragments, in row-major order of `coverage_mask`.

    `normals` and `texture_coordinates` have shape (3, n_samples). `radial_fraction`, `material_id`,
    `key_visibility` and `sky_visibility` have shape (n_samples,). `ground_visibility` has shape (2,
    IMAGE_SIZE, IMAGE_SIZE): key light, then sky.
    """

    def __init__(
        self, meshes: list[Mesh], elevation: float, fill_fraction: float, key_direction: Array
    ) -> None:
        """Rasterize `meshes` with the camera at `elevation` radians above the ground plane.

        The meshes span `fill_fraction` of the image. `key_direction`, of shape (3, 1), is the unit
        vector toward the key light.
        """
        sin, cos = np.sin(elevation), np.cos(elevation)
        self.camera_basis = np.array([[1, 0, 0], [0, -sin, -cos], [0, -cos, sin]], np.float32)
        self.view_direction = self.camera_basis[2, :, None]
        vertices, triangles = _triangulate_meshes(meshes, self.view_direction)
        screen_coordinates = self.camera_basis @ vertices[:3]
        lower_bounds = screen_coordinates[:2].min(1, keepdims=True)
        upper_bounds = screen_coordinates[:2].max(1, keepdims=True)
        self.view_extent = float((upper_bounds - lower_bounds).max() / fill_fraction)
        view_origin = (lower_bounds + upper_bounds) / 2 - self.view_extent * make_vector(0.5, 0.48)
        screen_coordinates[:2] = (
            (screen_coordinates[:2] - view_origin) * SUPERSAMPLED_SIZE / self.view_extent
        )

        cell_indices = np.mgrid[:GROUND_GRID_SIZE, :GROUND_GRID_SIZE][::-1].reshape(2, -1)
        grid = (cell_indices + 0.5) / GROUND_GRID_SIZE
        x, y = grid * self.view_extent + view_origin
        ground_points = np.stack([x, -y / sin, 0 * x])
        visibility = _compute_visibility(vertices[:3], vertices[3:6], ground_points, key_direction)
        ground_visibility = visibility[:, -ground_points.shape[1] :].reshape(
            2, GROUND_GRID_SIZE, GROUND_GRID_SIZE
        )
        blurred = gaussian_filter(ground_visibility, (0, 1.3, 1.3))
        self.ground_visibility = np.stack(
            [zoom(layer, IMAGE_SIZE / GROUND_GRID_SIZE, order=1) for layer in blurred]
        )

        pixel_indices, vertex_indices, barycentric_weights = _rasterize_triangles(
            screen_coordinates, triangles
        )
        vertices = np.vstack([vertices, visibility[:, : vertices.shape[1]]])
        samples = (vertices.take(vertex_indices, axis=1) * barycentric_weights).sum(1)
        fragment_counts = np.bincount(pixel_indices, minlength=SUPERSAMPLED_SIZE**2)
        self.coverage_mask = fragment_counts.reshape(SUPERSAMPLED_SIZE, SUPERSAMPLED_SIZE) > 0
        self.normals = normalize_vectors(samples[3:6])
        self.texture_coordinates = samples[6:9]
        self.radial_fraction = samples[9]
        self.material_id = np.rint(samples[10])
        self.key_visibility, self.sky_visibility = samples[11], samples[12]
        # Across a position or material discontinuity, a sample is its own neighbor (zero gradient).
        sample_indices = np.arange(len(pixel_indices))
        neighbor_indices = np.searchsorted(
            pixel_indices, pixel_indices + np.array([[1], [SUPERSAMPLED_SIZE]])
        ).clip(max=sample_indices[-1])
        neighbor_points = samples[:3].take(neighbor_indices, axis=1)
        neighbor_distances = abs(neighbor_points - samples[:3, None]).sum(0)
        self.neighbor_indices = np.where(
            (neighbor_distances < 0.06) & (self.material_id[neighbor_indices] == self.material_id),
            neighbor_indices,
            sample_indices,
        )

    def compute_bump_normals(self, bump_height: Array) -> Array:
        """Return unit normals, (3, n_samples), perturbed by `bump_height`, (n_samples,)."""
        height_gradient = (
            self.camera_basis[:2].T
            @ (bump_height[self.neighbor_indices] - bump_height)
            * (SUPERSAMPLED_SIZE / self.view_extent)
        )
        return normalize_vectors(
            self.normals * (1 + (height_gradient * self.normals).sum(0)) - height_gradient
        )


def _triangulate_meshes(meshes: list[Mesh], view_direction: Array) -> tuple[Array, Array]:
    """Return vertices, (11, n_vertices), and back-face-culled triangles, (3, n_triangles).

    The vertex rows are position (3), normal (3), texture coordinates (4) and material ID (1).
    """
    vertex_blocks, triangles, vertex_offset = [], [], 0
    for mesh in meshes:
        row_tangents, column_tangents = np.gradient(mesh.points, axis=(1, 2), edge_order=2)
        normals = normalize_vectors(np.cross(column_tangents, row_tangents, axis=0)).reshape(3, -1)
        if mesh.material_id is MaterialId.FLESH:
            normals[:] = normalize_vectors(normals.mean(1, keepdims=True))
        if mesh.material_id is MaterialId.LEAF:
            normals *= np.sign(view_direction.T @ normals)
        index_grid = np.arange(normals.shape[1]).reshape(row_tangents.shape[1:])
        a = index_grid[:-1, :-1]
        b = index_grid[:-1, 1:]
        c = index_grid[1:, :-1]
        d = index_grid[1:, 1:]
        vertex_indices = np.hstack([np.reshape([a, b, c], (3, -1)), np.reshape([b, d, c], (3, -1))])
        triangles.append(
            vertex_offset
            + vertex_indices[:, (view_direction.T @ normals)[0][vertex_indices].max(0) > -0.05]
        )
        material_id = np.full(index_grid.size, mesh.material_id)
        vertex_blocks.append(
            [
                *mesh.points.reshape(3, -1),
                *normals,
                *mesh.texture_coordinates.reshape(4, -1),
                material_id,
            ]
        )
        vertex_offset += index_grid.size
    return np.hstack(vertex_blocks, dtype=np.float32), np.hstack(triangles)


def _rasterize_triangles(screen_coordinates: Array, triangles: Array) -> tuple[Array, Array, Array]:
    """Return the covered pixels' flat indices and, for each, its nearest triangle.

    The triangle is given by vertex indices and barycentric weights, both (3, n_samples).
    """
    triangle_vertices = screen_coordinates[:2, triangles]
    lower_bounds = np.ceil(triangle_vertices.min(1)).astype(np.int32)
    box_sizes = np.floor(triangle_vertices.max(1)).astype(np.int32) - lower_bounds + 1
    box_areas = box_sizes[0] * box_sizes[1]
    triangle_indices = np.repeat(np.arange(len(box_areas)), box_areas)
    row, column = np.divmod(
        np.arange(len(triangle_indices)) - (box_areas.cumsum() - box_areas)[triangle_indices],
        box_sizes[0, triangle_indices],
    )
    box_offsets = np.array([column, row], np.int32)
    fragment_pixels = lower_bounds.take(triangle_indices, axis=1) + box_offsets
    fragment_positions = fragment_pixels[:, None].astype(np.float32)
    x, y = triangle_vertices.take(triangle_indices, axis=2) - fragment_positions
    barycentric_weights = x[[1, 2, 0]] * y[[2, 0, 1]] - x[[2, 0, 1]] * y[[1, 2, 0]]
    barycentric_weights /= barycentric_weights.sum(0) + 1e-12
    fragment_indices = np.flatnonzero(
        (barycentric_weights.min(0) >= 0) & (barycentric_weights.sum(0) > 0.5)
    )
    flat_indices = fragment_pixels[1] * SUPERSAMPLED_SIZE + fragment_pixels[0]
    fragment_pixel_indices = flat_indices[fragment_indices]
    depth = (
        screen_coordinates[2][triangles[:, triangle_indices[fragment_indices]]]
        * barycentric_weights[:, fragment_indices]
    ).sum(0)
    # Pack depth (high 32 bits) and fragment index (low 32 bits), so the maximum is the depth test.
    z_buffer = np.zeros(SUPERSAMPLED_SIZE**2, np.int64)
    np.maximum.at(
        z_buffer,
        fragment_pixel_indices,
        ((depth + 16) * 2**20).astype(np.int64) << 32 | fragment_indices,
    )
    pixel_indices = np.flatnonzero(z_buffer)
    visible_fragments = z_buffer[pixel_indices] & 0xFFFFFFFF
    return (
        pixel_indices,
        triangles.take(triangle_indices[visible_fragments], axis=1),
        barycentric_weights.take(visible_fragments, axis=1),
    )


def _compute_visibility(
    points: Array, normals: Array, ground_points: Array, key_direction: Array
) -> Array:
    """Return the unoccluded fraction of the key light and of the sky, (2, n_receivers).

    The receivers are `points`, then `ground_points`.
    """
    ray_indices = np.arange(48)
    radii = np.sqrt((ray_indices + 0.5) / len(ray_indices))
    disk_samples = radii * np.stack([np.cos(2.4 * ray_indices), np.sin(2.4 * ray_indices)])
    sky_directions = np.vstack([disk_samples, np.sqrt(1 - (disk_samples**2).sum(0))])
    key_directions = normalize_vectors(
        key_direction + 0.36 * build_basis(key_direction)[:2].T @ disk_samples
    )
    receivers = np.hstack(
        [points + 1.3 * SHADOW_TEXEL_SIZE * normals, ground_points], dtype=np.float32
    )
    normals = np.hstack([normals, np.broadcast_to(make_vector(0, 0, 1), ground_points.shape)])
    all_points = np.hstack([points, receivers])
    visibilities = []
    for directions in (key_directions, sky_directions):
        occlusion = np.zeros(receivers.shape[1], np.float32)
        for direction in directions.T:
            light_basis = build_basis(direction)
            x, y, depth = light_basis @ all_points
            column, row = (np.stack([x, y]) / SHADOW_TEXEL_SIZE + 128).clip(0, 255).astype(np.int32)
            texel_indices, vertex_count = row * 256 + column, points.shape[1]
            shadow_map = np.full(256**2, -99, np.float32)
            np.maximum.at(shadow_map, texel_indices[:vertex_count], depth[:vertex_count])
            # Diffuse shading attenuates back-facing receivers, so count only cast shadows.
            facing_weight = (4 * light_basis[2] @ normals + 0.6).clip(0, 1)
            occlusion += facing_weight * (
                shadow_map[texel_indices[vertex_count:]] > depth[vertex_count:] + 0.02
            )
        visibilities.append(1 - occlusion / len(ray_indices))
    return np.array(visibilities)
